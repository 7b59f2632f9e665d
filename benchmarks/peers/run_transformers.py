"""Times transformers' greedy GPT-2. Runs in the peer's environment; see `benchmarks.gpt2`."""

import json
import sys
import time

import torch
import transformers

job = json.loads(sys.argv[1])
torch.set_num_threads(job["threads"])
model = transformers.AutoModelForCausalLM.from_pretrained(job["folder"]).eval()
tokenizer = transformers.AutoTokenizer.from_pretrained(job["folder"])
prompts = [tokenizer(text, return_tensors="pt") for text in job["prompts"]]


def generate(prompt: dict[str, torch.Tensor]) -> list[int]:
    with torch.inference_mode():
        tokens = model.generate(
            **prompt, max_new_tokens=job["length"], do_sample=False, eos_token_id=-1, pad_token_id=0
        )
    return tokens[0, prompt["input_ids"].shape[1] :].tolist()


generate(prompts[0])
start = time.perf_counter()
tokens = [generate(prompt) for prompt in prompts]
seconds = time.perf_counter() - start
given = [prompt["input_ids"][0].tolist() for prompt in prompts]
print(json.dumps({"prompts": given, "tokens": tokens, "seconds": seconds}))
