"""ClassAds as data: one ad, many ads as columns, and what is taken out of them."""
