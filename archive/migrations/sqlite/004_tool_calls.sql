-- Tool calls, and what is known of damage and of deliveries. docs/format.md explains the tables.

ALTER TABLE responses ALTER COLUMN output DROP NOT NULL;
ALTER TABLE responses ADD COLUMN provider TEXT;
ALTER TABLE responses ADD COLUMN cache_write_1h INTEGER NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN web_searches INTEGER NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN speed TEXT;
ALTER TABLE responses ADD COLUMN service_tier TEXT;
ALTER TABLE responses ADD COLUMN region TEXT;
ALTER TABLE responses ADD COLUMN dollars REAL;
ALTER TABLE responses ADD COLUMN summed INTEGER NOT NULL DEFAULT 0;
