"""Everything that touches the world: files, databases, the network and the terminal."""
