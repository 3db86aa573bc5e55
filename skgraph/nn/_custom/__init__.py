"""Running the layers of users and of PyG in our networks."""
