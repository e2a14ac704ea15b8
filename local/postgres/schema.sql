-- Keys are bytes, so they sort as on DynamoDB whatever the database's collation, and may hold any character.
CREATE TABLE skerry_items (
    partition bytea NOT NULL,  -- shortened, if it is too long for the index
    sort bytea NOT NULL,
    version text NOT NULL,
    expires_at double precision,
    long_partition bytea,      -- the whole of a shortened one
    value bytea NOT NULL,
    PRIMARY KEY (partition, sort)
) WITH (fillfactor = 85, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX skerry_items_by_expiry ON skerry_items (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE skerry_blobs (key bytea PRIMARY KEY, data bytea NOT NULL);

CREATE UNLOGGED TABLE skerry_counters (
    partition bytea NOT NULL,
    sort bytea NOT NULL,
    total bigint NOT NULL,
    expires_at double precision NOT NULL,
    PRIMARY KEY (partition, sort)
);

-- Makes one transaction in one round trip, so a server that freezes or dies holds no lock. It returns the positions of
-- the writes whose items were not as expected, or NULL once it has written.
CREATE FUNCTION skerry_write(
    now double precision, kinds text[], partitions bytea[], sorts bytea[], expected text[],
    versions text[], expiries double precision[], long_partitions bytea[], bodies bytea[]
) RETURNS integer[] LANGUAGE plpgsql AS $$
DECLARE
    claim record;
    refused integer[];
BEGIN
    -- An absent item has no row to lock, so keys are locked instead: in one order, which rules out a deadlock.
    FOR claim IN
        SELECT hashtextextended(encode(w.partition || w.sort, 'hex'), 0) AS id, bool_and(w.kind = 'check') AS reads
        FROM unnest(kinds, partitions, sorts) AS w (kind, partition, sort) GROUP BY 1 ORDER BY 1
    LOOP
        IF claim.reads THEN
            PERFORM pg_advisory_xact_lock_shared(claim.id);
        ELSE
            PERFORM pg_advisory_xact_lock(claim.id);
        END IF;
    END LOOP;

    FOR n IN 1..cardinality(kinds) LOOP
        CONTINUE WHEN expected[n] = '*';
        IF expected[n] <> coalesce((
            SELECT version FROM skerry_items
            WHERE partition = partitions[n] AND sort = sorts[n] AND (expires_at IS NULL OR expires_at > now)
        ), '') THEN
            refused := refused || (n - 1);
        END IF;
    END LOOP;
    IF refused IS NOT NULL THEN
        RETURN refused;
    END IF;

    FOR n IN 1..cardinality(kinds) LOOP
        IF kinds[n] = 'put' THEN
            INSERT INTO skerry_items
            VALUES (partitions[n], sorts[n], versions[n], expiries[n], long_partitions[n], bodies[n])
            ON CONFLICT (partition, sort) DO UPDATE
            SET version = excluded.version, expires_at = excluded.expires_at, value = excluded.value;
        ELSIF kinds[n] = 'delete' THEN
            DELETE FROM skerry_items WHERE partition = partitions[n] AND sort = sorts[n];
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

CREATE TABLE skerry_schema AS SELECT 1 AS version;
