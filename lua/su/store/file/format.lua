--- The tables of a job's state.db.

local SCHEMA = [[
  -- Round 0 has the notes of the whole job.
  CREATE TABLE notes (round INTEGER, name BLOB, value BLOB, PRIMARY KEY (round, name)) WITHOUT ROWID;

  -- An answer lies in the log, at `position`. One that the engine did not write as it is, is `packed` here.
  -- The ids are in order of arrival. `failure` is a su.FailureClass. A script bought one that `is_own` outside its
  -- crawls, so no crawl drops it.
  CREATE TABLE answers (
    id INTEGER PRIMARY KEY, round INTEGER, key BLOB, plain BLOB, asked BLOB, failure BLOB, suspect INTEGER, run BLOB,
    position INTEGER, size INTEGER, packed BLOB, time INTEGER, is_own INTEGER, UNIQUE (round, key));
  CREATE INDEX answers_by_plain_key ON answers (round, plain) WHERE plain NOTNULL;
  CREATE INDEX answers_by_position ON answers (position, size) WHERE position NOTNULL;

  -- How each visit ended, in the order in which they did. `pass` is the last one that had it, and `taken` the
  -- last that began it. `results` has its records and its links. A record that holds a whole page is not there: it is
  -- made anew from the page or, if that is not kept, is lent to the file that it was written to. `within` is the
  -- page whose handler ran its crawl. `time` is that of the oldest answer that it used. `crawl` counts the crawls of
  -- all passes; for `lineage` and `stage`, see the modules of those names.
  CREATE TABLE visits (
    id INTEGER PRIMARY KEY, round INTEGER, pass INTEGER, taken INTEGER, crawl INTEGER, lineage BLOB, stage INTEGER,
    page BLOB, mark BLOB, is_row INTEGER, spec BLOB, place BLOB, error BLOB, again INTEGER, results BLOB,
    lent_to BLOB, lent_offset INTEGER, lent_size INTEGER, within BLOB, time INTEGER, has_links INTEGER);
  CREATE INDEX nested_visits ON visits (within) WHERE within NOTNULL;

  -- The pages that were too old for a round to inherit, and when they had come.
  CREATE TABLE expired (
    round INTEGER, key BLOB, time INTEGER, has_links INTEGER, PRIMARY KEY (round, key)) WITHOUT ROWID;

  -- The lists that outlast all rounds; see su.history.timelines.
  CREATE TABLE entries (list BLOB, key BLOB, value BLOB, UNIQUE (list, key));
]]

---@type su.Format
return { name = "job", id = 0x73754a62, version = 4, page_size = 1024, shrinks = true, schema = SCHEMA }
