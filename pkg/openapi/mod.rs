//! Defaulting and validation against a structural schema, as the API server does for custom resources.
