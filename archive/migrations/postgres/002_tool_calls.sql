-- Tool calls, and what is known of damage and of deliveries. docs/format.md explains the tables.

ALTER TABLE responses ALTER COLUMN output DROP NOT NULL;
ALTER TABLE responses ADD COLUMN provider TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN cache_write_1h BIGINT NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN web_searches BIGINT NOT NULL DEFAULT 0;
ALTER TABLE responses ADD COLUMN speed TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN service_tier TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN region TEXT COLLATE "C";
ALTER TABLE responses ADD COLUMN dollars DOUBLE PRECISION;
ALTER TABLE responses ADD COLUMN summed BIGINT NOT NULL DEFAULT 0;
