//! Choosing and downloading kubectl.
