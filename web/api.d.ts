// What the dashboard reads of the admin API; server/routes/api/openapi.json has it all.

interface Page<Item> { items: Item[]; next: string | null }

interface Status {
  version: string;
  started_at: string;
  strict: boolean;
  offline: boolean;
  needs_client_token: boolean;
  map_file: string;
  mappings: number;
  outcomes: Record<string, { requests: number; bytes: number }>;
  store: { files: number; bytes: number; max_size: number | null; disk_available: number };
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

interface Concern {
  id: string;
  kind: string;
  url: string;
  detail: string;
  time: string;
  mapping_id: string | null;
  map_as: string | null;
}

interface Concerns { counts: Record<string, number>; items: Concern[] }

interface Fill {
  id: string;
  url: string;
  size: number | null;
  received: number;
  started_at: string;
  last_error: string | null;
}

interface Artifact {
  url: string;
  sha256: string;
  size: number;
  source: string;
  fetched_at: string;
  used_at: string;
  hits: number;
  current: boolean;
  private: boolean;
  mapped: boolean;
}

interface Mapping {
  id: string;
  url: string;
  sha256?: string;
  size?: number;
  sources?: string[];
  accept?: string;
  path?: string;
  note?: string;
  commit?: string;
  include?: string[];
  pinned: boolean;
  origin: "file" | "api";
  state: "pending" | "stored" | "failed";
  error?: string;
}

interface Drift {
  url: string;
  state: "unchanged" | "changed" | "gone" | "unreachable";
  sha256: string | null;
  upstream_sha256: string | null;
  detail: string;
  checked_at: string;
}

interface ChangedFile { path: string; change: string; size?: number | null }

/** What accepting would do to one URL. */
interface Move {
  url: string;
  sha256?: string;
  previous_sha256?: string | null;
  commit?: string;
  previous_commit?: string;
  changed_files?: ChangedFile[] | null;
  old_line: string | null;
  new_line: string;
  pinned_in_file: boolean;
}

interface Plan extends Move { also: Move[]; removed: { url: string; old_line: string }[] }

interface Diff {
  interface_differs: boolean;
  interface: string[];
  opsets: string[];
  tensors: string[];
  other: string[];
}

interface Traffic { job: string; sha256: string | null; requests: number; last_seen: string }

interface MirrorEvent { time: string; kind: string; url: string; detail: string }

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
