"""The operations that users start, and the queue that runs them. It may import `models`.

Each of these may import only those after it: `fleet`, `maintenance`, `pictures`, `jobs`,
`activation`, `ingest`, `examination`, `service`, `outputs`, `queue`.
"""
