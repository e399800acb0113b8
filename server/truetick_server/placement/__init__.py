"""Which room a client goes to: one matchmaker, over this process's own rooms or over a cluster's."""
