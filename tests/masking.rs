//! Secret values stay out of everything that is printed or kept.
