//! What goes along with a deletion, and what is kept for it.
