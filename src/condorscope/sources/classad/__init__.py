"""The ClassAd language: parsing, checking and evaluating, by HTCondor's own library."""
