//! Files, folders, globs, URLs and kustomizations to objects.
