"""Mail and labelled texts as programs save them."""
