"""The ready questions of the Explore page that plain statistics cannot answer, a file each."""
