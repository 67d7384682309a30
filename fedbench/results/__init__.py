"""Result records, and the views that are derived from them."""
