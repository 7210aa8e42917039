"""The pages of the dashboard. They may import `http`, whose routes their forms call."""
