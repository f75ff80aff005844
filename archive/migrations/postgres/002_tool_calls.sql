-- Tool calls, and what is known of damage and of deliveries. docs/format.md explains the tables.
SELECT 1;
