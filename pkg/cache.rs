//! The folder that keeps downloads and a dry run's state between steps.
