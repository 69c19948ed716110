"""The full-text index of live captions. Written by hand: it has no model operations.

SQLite drops a table's triggers when a migration rebuilds it. A later migration that alters captions must
end with `RunPython(remove_index), RunPython(create_index)`; the text index's tests fail until it does.
"""

from django.db import migrations

LIVE = "('submitted', 'approved')"
ADD = (
    "INSERT INTO caption_index (rowid, words) "
    f"SELECT (new.image_id << 32) + new.id, moco_fold(new.text) WHERE new.status IN {LIVE};"
)
DROP = "DELETE FROM caption_index WHERE rowid = (old.image_id << 32) + old.id;"

# The same steps as datasets.curation.text_index.fold. Greek and Cyrillic capitals are listed because
# lower() knows only ASCII in a database with the C locale.
CAPITALS = "ÆŒÞÐΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЄІЈЉЊЋЂЏҐ"
MARKS = r"[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]"
SEPARATORS = (
    r"[\u0001-/:-@\[-`{-\u00bf\u00d7\u00f7\u060c\u061b\u061f\u0964\u2000-\u206f\u3000-\u3004\u3008-\u303f]"
)
UNSPACED = r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
PLAIN = f"""replace(translate(
    lower(regexp_replace(normalize($1, NFKD), '{MARKS}', '', 'g')),
    'ØøŁłĐđıς{CAPITALS}', 'oollddiσ{CAPITALS.lower()}'), 'ß', 'ss')"""

CREATE = {
    "sqlite": [
        "CREATE VIRTUAL TABLE caption_index USING fts5(words, tokenize='ascii', columnsize=0)",
        f"CREATE TRIGGER caption_added AFTER INSERT ON datasets_caption BEGIN {ADD} END",
        f"CREATE TRIGGER caption_removed AFTER DELETE ON datasets_caption BEGIN {DROP} END",
        "CREATE TRIGGER caption_changed AFTER UPDATE OF text, status, image_id ON datasets_caption "
        f"BEGIN {DROP} {ADD} END",
        "INSERT INTO caption_index (rowid, words) SELECT (image_id << 32) + id, moco_fold(text) "
        f"FROM datasets_caption WHERE status IN {LIVE} ORDER BY 1",
    ],
    "postgresql": [
        # The high cost makes the planner take the index even before it has statistics.
        rf"""CREATE FUNCTION moco_words(text) RETURNS tsvector
        LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 10000 AS $$ BEGIN
            IF octet_length($1) = length($1) THEN
                RETURN to_tsvector('simple', regexp_replace($1, '[^ a-zA-Z0-9]', ' ', 'g'));
            END IF;
            RETURN to_tsvector('simple', regexp_replace(
                regexp_replace({PLAIN}, '{SEPARATORS}', ' ', 'g'), '{UNSPACED}', ' \& ', 'g'));
        END $$""",
        f"CREATE INDEX caption_index ON datasets_caption USING gin (moco_words(text)) WHERE status IN {LIVE}",
    ],
}
REMOVE = {
    "sqlite": [
        *(f"DROP TRIGGER IF EXISTS caption_{name}" for name in ("added", "removed", "changed")),
        "DROP TABLE caption_index",
    ],
    "postgresql": ["DROP INDEX caption_index", "DROP FUNCTION moco_words"],
}


def create_index(apps, schema_editor):
    for statement in CREATE[schema_editor.connection.vendor]:
        schema_editor.execute(statement, params=None)


def remove_index(apps, schema_editor):
    for statement in REMOVE[schema_editor.connection.vendor]:
        schema_editor.execute(statement, params=None)


class Migration(migrations.Migration):
    dependencies = [("datasets", "0001_initial")]
    operations = [migrations.RunPython(create_index, remove_index)]
