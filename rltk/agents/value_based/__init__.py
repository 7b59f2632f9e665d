"""DQN and its relatives."""
