"""The audit trail, who is acting, and the second admin. It may import `tables` and `database`."""
