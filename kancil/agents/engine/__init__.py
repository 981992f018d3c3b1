"""One loop joins a world, values, a rule and a choice of actions. None of them knows the agent."""
