"""The digest, and the preview of the advice that is mailed to users."""
