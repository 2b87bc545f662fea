"""The stages. Each works out what is missing, and runs Prefect tasks only for that."""
