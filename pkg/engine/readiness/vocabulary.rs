//! What the words of a status mean, in whichever case and with whichever separators they are written.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    /// Work is under way.
    Busy,
    Bad,
    Neutral,
}

const GOOD: &str = "accepted active admitted applied approved attached available bound complete completed compliant \
    configured connected created current deployed done established exists finished green healthy initialized \
    installed issued ok online operational passed programmed provisioned published reachable ready reconciled \
    registered resolved running serving stable started succeed succeeded success successful successfully sync synced \
    synchronized up updated upgraded valid validated verified";
const BUSY: &str = "applying awaiting bootstrapping building configuring creating deleting deploying draining \
    finalizing importing init initialising initializing inprogress installing issuing migrating pending preparing \
    processing progress progressing provisioning queued rebalancing reconciling recovering resizing restarting \
    restoring retrying rolling scaling starting stopping submitted syncing terminating updating upgrading wait waiting";
const BAD: &str = "abort aborted backoff blocked broken canceled cancelled conflict conflicted corrupt crash crashed \
    crashloop critical degraded denied disconnected down err error errored errors exceeded exception expired fail \
    failed failing fails failure failures fatal faulted forbidden incomplete insufficient invalid lost misconfigured \
    missing noncompliant notready offline orphaned red refused rejected stalled stuck timed timeout unable \
    unauthorized unavailable unhealthy unreachable unready unresolved unschedulable unstable unsuccessful unsupported \
    disrupted evicted exhausted interrupted outdated revoked stale unbound uninitialized unprovisioned unreconciled \
    unregistered unsynced violated";
/// As a state they are not well. As a condition they only advise.
const UNEASY: &str = "orange unknown warn warning warnings yellow";
/// As a state they come before the work.
const EARLY: &str = "new requested scheduled";
/// What someone chose, or what is only worth knowing.
const CHOSEN: &str = "changed deleted deprecated detected disabled drifted enabled hibernated idle limited locked \
    modified needed paused remediated required skipped stopped suspended terminated \
    cordoned deferred fenced ignored restarted restricted throttled unmanaged";
/// They end in "ing", and can last for ever.
const LASTING: &str = "existing leading listening logging monitoring passing receiving replicating routing running \
    serving streaming watching working";
const NEGATIONS: &str = "no non not out partial partially without";

pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

/// The lower-case words of `NotReady`, `HEALTH_OK`, `TLSReady` or `Setting up primary`.
pub fn words_of(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in text.split(|c: char| !c.is_ascii_alphabetic()) {
        let letters = part.as_bytes();
        let mut start = 0;
        for at in 1..letters.len() {
            let follows_lower = letters[at - 1].is_ascii_lowercase();
            let leads_lower = letters.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if letters[at].is_ascii_uppercase() && (follows_lower || leads_lower) {
                words.push(part[start..at].to_ascii_lowercase());
                start = at;
            }
        }
        if !part.is_empty() {
            words.push(part[start..].to_ascii_lowercase());
        }
    }
    words
}

fn has(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

/// Of a phase, a state, a health or a condition's reason.
pub fn tone_of_state(text: &str) -> Tone {
    let words = words_of(text);
    let is_negated = has(&words, NEGATIONS);
    let is_doing =
        |word: &String| word.len() > 5 && word.ends_with("ing") && !is_among(word, LASTING);
    let is_scaled_down = has(&words, "scale scaled shut") && has(&words, "down");
    if is_scaled_down {
        Tone::Neutral
    } else if has(&words, BAD) || has(&words, UNEASY) {
        let is_denied = words.first().is_some_and(|word| is_among(word, "no not"));
        if is_denied || has(&words, "without") {
            Tone::Neutral
        } else {
            Tone::Bad
        }
    } else if is_negated {
        let is_lacking = has(&words, GOOD) || has(&words, "found date");
        if is_lacking { Tone::Bad } else { Tone::Neutral }
    } else if words
        .last()
        .is_some_and(|word| word != "up" && is_among(word, GOOD))
        && !has(&words, "waiting awaiting pending")
    {
        Tone::Good
    } else if has(&words, BUSY) || words.iter().any(is_doing) {
        Tone::Busy
    } else if has(&words, GOOD) {
        Tone::Good
    } else if words.last().is_some_and(|word| is_among(word, EARLY)) {
        Tone::Busy
    } else {
        Tone::Neutral
    }
}

/// What a condition of this type means when it is true. The last word counts most: `ScalingActive` is no scaling.
pub fn tone_of_condition(name: &str) -> Tone {
    let words = words_of(name);
    let Some(last) = words.last() else {
        return Tone::Neutral;
    };
    if has(&words, UNEASY) || is_among(last, CHOSEN) || has(&words, "scale scaled") {
        return Tone::Neutral;
    }
    let tone = if is_among(last, BAD) {
        Tone::Bad
    } else if is_among(last, BUSY) {
        Tone::Busy
    } else if is_among(last, GOOD) {
        Tone::Good
    } else if has(&words, BAD) {
        Tone::Bad
    } else if is_among(&words[0], BUSY) {
        Tone::Busy
    } else if has(&words, GOOD) || last.ends_with("ed") {
        Tone::Good
    } else {
        Tone::Neutral
    };
    match (tone, has(&words, NEGATIONS)) {
        (tone, false) => tone,
        (Tone::Good, true) => Tone::Bad,
        (Tone::Bad, true) => Tone::Good,
        (_, true) => Tone::Neutral,
    }
}
