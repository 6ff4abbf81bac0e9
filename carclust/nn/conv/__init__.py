"""The convolutional networks, for rows that are images."""
