--- What the request layer needs of whoever runs it. A job provides these, and so does su.test.
---@meta

--- Where a task's requests are kept and its records go: the visit whose handler it runs, or else the run's job.
---@class su.Context
---@field ref fun(self: any, batch: su.Batch, template: su.Template, subject?: string): su.Ref?
---@field emit fun(self: any, record: table)
---@field stop fun(self: any, stop: su.Stop) Something that it needs is left undone.
---@field side_scope? fun(self: any): su.Scope? For requests that give no pages of the output.
---@field is_patient fun(self: any): boolean Whether a lone request waits out pauses.

--- A request's place among some answers.
---@class su.Ref
---@field answers su.Answers
---@field key string Requests with the same one share a purchase.
---@field distrusts_cache? boolean An answer is being replaced, so the cache's copy is no good either.
---@field failed? "in this round"|"before" Its last try, in an earlier run, ended in a failure that was free.
---@field worked_before? boolean The job has had a round, and knows of no failure of it.

---@class su.Answers
---@field purchases su.Purchases
---@field terms su.AnswerTerms
--- The result to use, if there is one. Otherwise perhaps an older page, which the site may confirm. It may wait.
---@field get fun(self: any, ref: any, template: su.Template): su.Result?, su.OlderPage?
--- An attempt is about to be submitted. Returns where the engine is to write its answer, and under which label.
---@field expect fun(self: any, ref: any, template: su.Template, number: integer): su.native.log.Log?, string?
--- The attempt has ended, whether or not its request still waits.
---@field put fun(self: any, ref: any, result: su.Result)
--- The request has ended, or was given up. It passes its result only if it was the one that bought.
---@field finish fun(self: any, ref: any, request: su.Request, result?: su.Result)

---@class su.AnswerTerms
---@field is_lasting? boolean A later run can come back for them, so they are worth waiting for.
---@field buys_nothing? boolean
---@field is_final? boolean An answer is checked, but never tried again.
---@field retries_failures? boolean A page that an earlier run gave up on tries the routes that are left.
---@field refetches_failures? boolean What has failed is bought again, even if it was billed.
---@field gives_up_sites? boolean A request whose site's outage has outlasted the patience has failed, and is not left.
---@field oldest_cached? number The time before which cached pages are too old.
---@field memory? su.NoteKeeper For what is learnt about routes.

---@alias su.OlderPage { answer: su.Answer, conditions: string }

---@class su.NoteKeeper
---@field takes_turns? boolean Others learn from the same sites, so only one at a time is to test routes.
--- Never waits. Calls back, now or later, with what is there afterwards.
---@field exchange_note fun(self: any, exchange: su.Exchange, done: fun(stored: string?, has_turn: boolean))
