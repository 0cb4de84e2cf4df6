# For the bare CLI. tfbox takes the token from its environment.
token = "not-a-real-token"
