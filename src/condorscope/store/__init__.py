"""What is kept on disk or in OpenSearch. `store.py` names the interface of each subject."""
