tags = { stage = "dev" }
