// What the dashboard reads of the admin API; server/routes/api/openapi.json has it all.

interface Page<Item> { items: Item[]; next: string | null }

/** What users call the thing that has a URL. */
interface Label {
  kind: "file" | "revision" | "image" | "repository" | "object" | "reply";
  name: string;
  part: string;
  model: string;
}
interface Named { url: string; label: Label }
interface Described extends Named { banned_as: string | null }

interface Status {
  version: string;
  started_at: string;
  strict: boolean;
  offline: boolean;
  needs_client_token: boolean;
  map_file: string;
  mappings: number;
  outcomes: Record<string, { requests: number; bytes: number }>;
  store: {
    files: number;
    bytes: number;
    unfinished_bytes: number;
    max_size: number | null;
    disk_available: number;
  };
}

interface Period {
  time: string;
  hits: number;
  misses: number;
  failures: number;
  saved_bytes: number;
  missed_bytes: number;
  stored_bytes: number | null;
}

interface Periods { step_seconds: number; items: Period[] }

interface Concern extends Named {
  id: string;
  kind: string;
  editable: boolean;
  detail: string;
  time: string;
  mapping_id: string | null;
  map_as: string | null;
}

interface Concerns { counts: Record<string, number>; items: Concern[] }

interface Fill extends Named {
  id: string;
  size: number | null;
  received: number;
  started_at: string;
  last_error: string | null;
}

interface Artifact extends Named {
  sha256: string;
  size: number;
  source: string;
  fetched_at: string;
  used_at: string;
  hits: number;
  current: boolean;
  private: boolean;
  mapped: boolean;
  kept: boolean;
}

interface Mapping extends Named {
  id: string;
  sha256?: string;
  size?: number;
  sources?: string[];
  accept?: string;
  headers?: Record<string, string>;
  reply?: { name: string; status?: number };
  path?: string;
  note?: string;
  commit?: string;
  include?: string[];
  pinned: boolean;
  origin: "file" | "api";
  state: "pending" | "stored" | "failed";
  error?: string;
  upstream: Drift["state"] | null;
  banned: boolean;
}

interface Drift {
  url: string;
  state: "unchanged" | "changed" | "gone" | "unreachable";
  sha256: string | null;
  upstream_sha256: string | null;
  detail: string;
  has_live_source: boolean;
  checked_at: string;
}

interface ChangedFile { path: string; change: string; size?: number | null }

/** What accepting would do to one URL. */
interface Move extends Named {
  sha256?: string;
  previous_sha256?: string | null;
  commit?: string;
  previous_commit?: string;
  changed_files?: ChangedFile[] | null;
  old_line: string | null;
  new_line: string;
  pinned_in_file: boolean;
}

interface Plan extends Move {
  also: Move[];
  added_lines: (Named & { new_line: string })[];
  removed: (Named & { old_line: string })[];
}

interface Diff {
  interface_differs: boolean;
  interface: string[];
  opsets: string[];
  tensors: string[];
  other: string[];
}

interface Traffic { job: string; sha256: string | null; requests: number; last_seen: string }

interface MirrorEvent extends Named { time: string; kind: string; detail: string }
interface Use extends Named, Traffic { first_seen: string }
interface Failure extends Named {
  job: string;
  status: number;
  detail: string;
  requests: number;
  last_seen: string;
}

interface DiskGroup extends Named {
  name: string;
  files: number;
  bytes: number;
  own_bytes: number;
  mapped_bytes: number;
  used_at: string;
}
interface DiskTotals {
  files: number;
  bytes: number;
  running_bytes: number;
  abandoned_bytes: number;
  damaged_bytes: number;
  catalog_bytes: number;
  max_size: number | null;
}

type Verdict = "breaks" | "cached" | "only_copy" | "survives";
interface HostTally extends Record<Verdict, number> { host: string }
interface OutageFinding extends Named {
  verdict: Verdict;
  reason: string;
  jobs: string[];
  used_at: string | null;
}

interface Ban { name: string; reason: string; time: string; hashes: string[] }
interface BannedFile {
  sha256: string;
  size: number | null;
  refused_by_hash: boolean;
  removed: boolean;
  urls: Named[];
  other_urls: Named[];
}
interface BanPlan extends Ban {
  files: BannedFile[];
  removed_mappings: Named[];
  refused_mappings: Named[];
  freed: number;
}

interface Tensor { name: string; type: string; shape: (number | string | null)[] | null }

interface Inspection {
  format: string;
  verdict: "valid" | "invalid" | "unchecked";
  problems: string[];
  inputs?: Tensor[];
  outputs?: Tensor[];
  columns?: Tensor[];
  tensors: Tensor[];
  [fact: string]: unknown;
}

/** One showing of a page. The signal ends it. */
interface Visit { query: URLSearchParams; signal: AbortSignal }

interface View { title: string; content: (Node | false | null | undefined)[] }
