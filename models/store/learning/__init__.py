"""What type learning, synthesis and tuning have stored. It may import `recipes` and `jobs`."""
