"""The page, the terminal, shared words and the figures' style. It is handed what to show, and knows no folder."""
