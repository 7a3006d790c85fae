//! A set belongs to its installation.
