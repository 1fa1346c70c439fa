//! Turns the objects of Flux, Argo CD, Config Sync and Helm into sets, and has those tools let go.
