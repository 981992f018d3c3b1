"""A spreadsheet as people save it, for every reader in Kancil."""
