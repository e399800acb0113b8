"""A request goes in and a decision comes out: routes, access, and limits by address."""
