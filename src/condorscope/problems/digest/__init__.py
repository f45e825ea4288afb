"""The digest and the accounting report, and the schedule on which they are sent."""
