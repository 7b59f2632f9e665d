"""Actor-critics that learn from fresh rollouts."""
