//! Providers: repositories, components and the inventory.
