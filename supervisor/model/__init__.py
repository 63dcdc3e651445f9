"""The records that the rules read and change, and the closed lists that they share."""
