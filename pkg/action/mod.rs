//! Runs steps: sources, engine, outputs.
