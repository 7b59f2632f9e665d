"""Drivers: each steps environments with a policy, and runs the updates that are due."""
