"""Learning defect types, and synthesising samples of them. It imports no other kind of job."""
