-- Numbers every table's schemas, and has the publishers' states name them. No row of a file is touched.

-- Counts the fields of some columns at every depth. An array has one, and a map two.
CREATE OR REPLACE FUNCTION count_fields(columns jsonb) RETURNS integer LANGUAGE sql AS $$
    SELECT coalesce(sum((v ? 'name')::int + (v ? 'elementType')::int + 2 * (v ? 'keyType')::int), 0)::int
    FROM jsonb_path_query(columns, 'strict $.**') v WHERE jsonb_typeof(v) = 'object'
$$;

-- Delta's state used to name a schema by how many columns and appended nested fields it had. Later fields have higher ids.
CREATE OR REPLACE FUNCTION last_field_id(settings jsonb, ids integer[], tick jsonb) RETURNS integer LANGUAGE sql AS $$
    SELECT max(id) FROM unnest(ids) id WHERE id < ALL (
        SELECT unnest(ids[count_fields(
            (SELECT jsonb_agg(c) FROM jsonb_array_elements(settings->'schema') WITH ORDINALITY e(c, n) WHERE n <= (tick->>'columns')::int)) + 1:])
        UNION ALL SELECT nested::int FROM jsonb_array_elements_text(settings->'nestedFieldIds') WITH ORDINALITY e(nested, n)
        WHERE n > coalesce((tick->>'nestedFields')::int, 0))
$$;

DO $$
DECLARE
    t record;
    ids integer[];
    -- The last field id of each schema, by its id. Those that Iceberg's clients have seen keep their ids.
    schemas integer[];
    last_id integer;
    delta jsonb;
    tick text;
    tick_last_id integer;
BEGIN
    FOR t IN SELECT id, settings::jsonb, head::jsonb FROM tables WHERE id > '' AND settings->'schemas' IS NULL FOR UPDATE LOOP
        -- The first release stored no ids. Its fields got the next unused ones whenever they were read.
        ids := ARRAY(SELECT jsonb_array_elements_text(t.settings->'fieldIds')::int);
        last_id := coalesce((SELECT max(id) FROM unnest(ids) id), 0);
        ids := ids || ARRAY(SELECT generate_series(last_id + 1, last_id + count_fields(t.settings->'schema') - cardinality(ids)));
        last_id := coalesce((SELECT max(id) FROM unnest(ids) id), 0);

        schemas := ARRAY(SELECT jsonb_array_elements_text(state::jsonb->'schemas')::int FROM publications WHERE table_id = t.id AND name = 'iceberg');
        IF last_id <> ALL (schemas) THEN
            schemas := schemas || last_id;
        END IF;
        UPDATE publications SET revision = revision + 1, state = (state::jsonb - 'schemas' || '{"formatVersion": 2}')::json
        WHERE table_id = t.id AND name = 'iceberg';

        delta := (SELECT state::jsonb FROM publications WHERE table_id = t.id AND name = 'delta');
        FOREACH tick IN ARRAY ARRAY['shown', 'pending'] LOOP
            CONTINUE WHEN delta->tick IS NULL;
            tick_last_id := last_field_id(t.settings, ids, delta->tick);
            IF tick_last_id IS NOT NULL AND tick_last_id <> ALL (schemas) THEN
                schemas := schemas || tick_last_id;
            END IF;
            -- A tick of the first release named no rules.
            delta := jsonb_set(delta, ARRAY[tick], '{"rules": 1}' || (delta->tick) - 'columns' - 'nestedFields'
                || jsonb_build_object('schemaId', coalesce(array_position(schemas, tick_last_id), 1) - 1));
        END LOOP;
        UPDATE publications SET revision = revision + 1, state = (delta || '{"formatVersion": 3}')::json WHERE table_id = t.id AND name = 'delta';

        UPDATE tables SET revision = revision + 1,
            settings = (t.settings - 'nestedFieldIds' || jsonb_build_object('fieldIds', ids, 'specId', 0, 'schemas', jsonb_build_object(
                'currentId', array_position(schemas, last_id) - 1, 'lastFieldId', last_id, 'lastFieldIds', schemas)))::json,
            head = (t.head - 'publishedVersion' || jsonb_build_object('cursors', CASE WHEN t.settings ? 'schema'
                THEN jsonb_build_object('delta', coalesce(t.head->'publishedVersion', '0')) ELSE '{}' END))::json
        WHERE id = t.id;
    END LOOP;
END $$;

DROP FUNCTION last_field_id, count_fields;
