//! What migrations do to a save's structure, apart from any ECS and any type.
