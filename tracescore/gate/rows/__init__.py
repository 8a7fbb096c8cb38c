"""The findings behind each row of the decision table. Every function here takes a replay and a policy."""
