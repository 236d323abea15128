--- What a job needs of the place where its answers, visits and records lie, and how to open one: a folder, or Redis.
local store = {}

--- Answers, visits and most notes belong to a round, and are those of the round that was entered last.
---@class su.Store: su.NoteKeeper
---@field lasts boolean A later run can come back to it.
---@field keeps_pages boolean Unless the user says otherwise.
---@field folder? string Where the job may put files of its own.
---@field needs_lease? boolean Nothing may be sent while this process is out of touch with it.
---@field has_company fun(self: any): boolean Whether other workers were on the job when this one came.
---@field is_worked_on fun(self: any): boolean Whether any of those is surely alive. It may wait to find out.
---@field allowance fun(self: any): su.Allowance? Makes a budget one for all workers.
---@field job_note fun(self: any, name: string): string?
---@field swap_job_note fun(self: any, name: string, value?: string, seen?: string|false): boolean Only if as seen.
---@field enter fun(self: any, round: integer)
---@field has_page fun(self: any, round: integer): boolean
---@field drop_round fun(self: any, round: integer)
--- Takes over what another round got between two times, and returns the time of the oldest. It can be repeated.
---@field inherit fun(self: any, from: integer, first: number, last: number): number?
---@field entry fun(self: any, list: string, key: string): string? Entries belong to no round.
---@field each_entry fun(self: any, list: string, visit: fun(key: string, value: string))
---@field put_entries fun(self: any, entries: string[][]) Each is a list, a key and a value. All are put, or none.
---@field note fun(self: any, name: string, round?: integer): string?
---@field set_note fun(self: any, name: string, value?: string)
---@field answer fun(self: any, ref: su.KeptRef, asked?: su.Provider, round?: integer): su.KeptAnswer?
---@field expect fun(self: any, ref: su.KeptRef, template: su.Template, number: integer): su.native.log.Log?, string?
---@field arrive fun(self: any, ref: su.KeptRef, answer: su.Answer) An attempt that was expected has ended.
---@field keep fun(self: any, answer: su.KeptAnswer) Never waits; the next step or `save` commits it.
---@field is_at_risk fun(self: any): boolean Whether a kill would lose answers now.
---@field save fun(self: any, only_if_many?: boolean)
---@field knows_rows fun(self: any, base: string, rows: su.Offer[]): boolean Whether it has had any of them.
---@field begin_pass fun(self: any, pass: su.Pass): ("lacks pages"|"busy"|"no input")? Says why it cannot.
---@field open_frontier fun(self: any, wish: su.FrontierWish): su.Frontier
---@field export fun(self: any, sink: su.RecordSink) Adds the records that no step has added.
---@field take_back fun(self: any, sink: su.RecordSink, but: string) Copies the records lent to any other file.
---@field lent_files fun(self: any, round?: integer): table<string, true>
---@field status fun(self: any): su.JobStatus
---@field failures fun(self: any, visit: fun(failure: su.Failure))
---@field own_failures fun(self: any, visit: fun(err: su.Error)) Of the requests that are no visits.
---@field visits_like fun(self: any, url: string, visit: fun(found: su.StoredVisit)) And perhaps others.
---@field close fun(self: any)

--- One going through the input. A folder has a new one in each run; workers in Redis share theirs.
---@class su.Pass
---@field recipe string What makes the records.
---@field is_replay? boolean
---@field has_rows boolean
---@field input? string The path of the first crawl's input, if the job keeps its pages.
---@field continues string Equal for the jobs that one process opens one after another.

--- Which of a crawl's visits come next.
---@class su.Frontier
---@field number integer Of its crawl.
---@field rows_known integer As many rows as earlier passes had must be offered first, so that the order stays.
---@field step fun(self: any, work: su.Work): su.Step Commits, admits and claims, atomically.
---@field line fun(self: any, record: table): string
---@field watch fun(self: any, wake: fun()) Calls `wake` when others may have changed something.
---@field drop_spare_pages fun(self: any)

---@class su.FrontierWish
---@field name? string
---@field id string Equal in the next run, if the crawl is much the same.
---@field within? string The key of the page whose handler runs the crawl.
---@field base string What it says of all its requests.
---@field first_rows su.Offer[]
---@field sitemap? string Names the one that its rows come from, and
---@field path? string the file.
---@field has_limit? boolean Only its first visits are made, so their order must stay.
---@field sink su.RecordSink
---@field redoes fun(earlier: { failed: boolean, again?: boolean, has_page: boolean }): boolean Or its outcome stands.

--- As much of an outcome as a sink needs.
---@class su.VisitEnding
---@field records? string[]
---@field place? string Of its row.
---@field error? string
---@field is_stop? boolean It failed for want of money or of an account, which another worker may have.
---@field claim? { spec: string, page: string }
---@field time? number That of the oldest answer that it used.

--- Where a run's records go.
---@class su.RecordSink
---@field line fun(self: any, record: table): string
--- Returns where they will lie, if that is a file that outlasts the run.
---@field add fun(self: any, ending: su.VisitEnding): string?, integer?
---@field import fun(self: any, lines: string, ending: su.VisitEnding) In place of its records, made by no `line`.
---@field is_watched? boolean It wants to know the claim and the time of each ending.
---@field flush fun(self: any)
---@field recall fun(self: any, file: string, offset: integer, size: integer): string?
---@field accepts fun(self: any, lines: string): boolean Whether what `line` gave in an earlier run is still good.

--- A link or a row, as a frontier takes it.
---@class su.Offer
---@field key string A link is admitted only if its crawl has not seen this.
---@field spec? string Without one, the key only counts as seen.
---@field page? string The key of its answer.
---@field plain? string What that would be without the recipe's `canonical`.
---@field site? string
---@field mark? string Tells two rows with the same request apart.
---@field is_row? boolean It gets a visit of its own in any case.
---@field plain_link? string The URL, if it is a followed link that says no more.
---@field link? su.Link What the spec says, where that is at hand.

---@class su.Claim: su.Offer
---@field spec string
---@field page string
---@field occurrence? integer If an earlier row has the same request: which this is of those with the same mark.
---@field is_shared? boolean Several rows have this request.
---@field is_replay? boolean
---@field is_kept? boolean An earlier run has got its answer.
---@field stored? string|false Its answer, from a store that is slow to ask.
---@field earlier? su.EarlierOutcome It stands, so no handler is to run.

---@class su.EarlierOutcome: su.VisitEnding
---@field records string[]
---@field specs string[] Of the links that it followed.
---@field holds_page? boolean
---@field edited_from? string The spec that it was made for, if the row's data have changed since.

--- What becomes of the answers that a visit used, once it has succeeded. Spare ones go when the crawl is over.
---@alias su.Fate "keep"|"spare"|"drop"

--- How a visit ended.
---@class su.Outcome: su.VisitEnding
---@field claim su.Claim
---@field records string[]
---@field holds_page? boolean Its record has the whole page.
---@field is_adapted? boolean Its records are an earlier outcome's, made to fit a row that was edited.
---@field links su.Offer[]
---@field specs string[] Of all the links that it followed, new or not.
---@field has_links? boolean It was the first to follow one of those.
---@field refs su.KeptRef[] Of the answers that it used.
---@field fate su.Fate
---@field again? boolean The next run tries it again unasked.
---@field suspects_pages? boolean It failed on pages that had come, so --refetch-failed buys those again.

---@class su.Work
---@field offers su.Offer[]
---@field outcomes su.Outcome[]
---@field returns su.Claim[] They are to be claimed afresh.
---@field want integer How many visits to claim.
---@field want_replays? integer And how many that need nothing bought, where those are told apart.
---@field site_room? table<string, integer> How many of them may be of each of these sites.
---@field other_site_room? integer And of any other.
---@field input? { id: string, state: "open"|"ended"|"failed" } This worker's.
---@field max_pages? integer

---@class su.Step
---@field claims su.Claim[]
---@field waiting integer Not claimed by anybody, not counted in `replays`, and of a site that may have room.
---@field has_postponed? boolean Not counted in `waiting` are those that come after any row that the round lacks.
---@field replays integer
---@field unfinished integer
---@field full boolean max_pages is reached.
---@field leaves_out? boolean There are visits beyond it.
---@field repeats integer Rows so far with the request of an earlier one.
---@field edited? integer Rows so far that the job has with other data, and leaves so.
---@field awaits_others? boolean Other workers hold visits, or are reading rows.
---@field lacks_input? boolean A worker has left its input unread.

---@class su.JobStatus
---@field done integer
---@field failed integer
---@field unfinished integer
---@field held? integer
---@field workers? integer
---@field input_unread? boolean

---@class su.StoredVisit
---@field spec string
---@field page? string The key of its answer.
---@field failure? su.Failure
---@field record? table One that holds its page, or
---@field lent? { file: string, offset: integer, size: integer } where that lies.

---@return su.Work
function store.no_work()
  return { offers = {}, outcomes = {}, returns = {}, want = 0 }
end

---@param place? string
---@return boolean
function store.is_url(place)
  return (place or ""):find("://") ~= nil
end

return store
