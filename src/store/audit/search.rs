//! Reading the log back, in little memory, and no further back than the answer reaches.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use memchr::memmem::Finder;
use serde_json::Value;

use super::{Decider, Line, OLD_LOGS, file_name};
use crate::decision::Decision;
use crate::host::Host;
use crate::store::{Error, failed, lines, unless_absent};

/// Parallel writers and a clock that is set back put lines out of order. So the search for recent
/// ones ends only at this many old ones in a row.
const OLD_IN_A_ROW: usize = 1000;

/// Which lines are wanted.
#[derive(Debug, Clone, Default)]
pub struct Query {
    pub session: Option<String>,
    pub verdict: Option<Decision>,
    pub by: Option<Decider>,
    pub since: Option<Duration>,
    /// Text in the command, its folder or a resource.
    pub text: Option<String>,
    /// How many of the newest that fit.
    pub last: Option<usize>,
}

impl Query {
    /// Hands over the lines that fit, oldest first. Gives how many of those that it had to look at
    /// could not be read.
    pub fn run<E: From<Error>>(
        &self,
        host: &Host,
        mut take: impl FnMut(Line) -> Result<(), E>,
    ) -> Result<usize, E> {
        let mut parts = Part::all(host)?;
        let mut search = Search::new(self);
        let narrowed = self.last.is_some() || self.since.is_some();
        if narrowed {
            search.narrow(&mut parts)?;
        }
        let met_going_back = search.unreadable;
        let mut bytes = Vec::new();
        for part in parts.iter().rev() {
            let mut reader = part.reader().map_err(failed("read", &part.path))?;
            while (reader.read_until(b'\n', &mut bytes)).map_err(failed("read", &part.path))? > 0 {
                if let Some(line) = search.parse(&bytes).filter(|line| self.selects(line)) {
                    take(line)?;
                }
                bytes.clear();
            }
        }
        Ok(match narrowed {
            true => met_going_back,
            false => search.unreadable,
        })
    }

    fn selects(&self, line: &Line) -> bool {
        let entry = &line.entry;
        let items = [&entry.needs, &entry.granted, &entry.refused];
        let resources = items.into_iter().flatten().map(|item| &item.resource);
        let mut texts = resources.chain([&entry.command, &entry.cwd]);
        (self.session.is_none() || self.session == entry.session)
            && self.verdict.is_none_or(|verdict| verdict == entry.verdict)
            && self.by.is_none_or(|by| by == entry.by)
            && !self.is_too_old(line)
            && (self.text.as_ref()).is_none_or(|part| texts.any(|text| text.contains(part)))
    }

    fn is_too_old(&self, line: &Line) -> bool {
        self.since.is_some_and(|since| line.time.age() > since)
    }
}

struct Search<'a> {
    query: &'a Query,
    /// Bytes that every line that fits holds. Looking for them is far quicker than parsing.
    landmarks: Vec<Finder<'static>>,
    unreadable: usize,
}

impl<'a> Search<'a> {
    fn new(query: &'a Query) -> Self {
        let words = [
            query.session.clone(),
            query.verdict.map(|verdict| verdict.to_string()),
            query.by.map(|by| by.to_string()),
            query.text.clone(),
        ];
        let finder = |word: String| {
            let quoted = Value::from(word).to_string();
            Finder::new(&quoted[1..quoted.len() - 1]).into_owned()
        };
        Self {
            query,
            landmarks: words.into_iter().flatten().map(finder).collect(),
            unreadable: 0,
        }
    }

    /// A line, unless it plainly does not fit.
    fn parse(&mut self, bytes: &[u8]) -> Option<Line> {
        if self.landmarks.iter().any(|it| it.find(bytes).is_none()) {
            return None;
        }
        let line = serde_json::from_slice(bytes).ok();
        self.unreadable += usize::from(line.is_none());
        line
    }

    /// Goes back from the newest line, and has each part start at its oldest that is wanted.
    fn narrow(&mut self, parts: &mut [Part]) -> Result<(), Error> {
        let query = self.query;
        let (mut wanted, mut old) = (query.last.unwrap_or(usize::MAX), 0);
        parts.iter_mut().for_each(|part| part.start = part.end);
        for part in parts {
            let flow = lines::backwards(&part.file, part.end, |at, bytes| {
                if wanted == 0 || old == OLD_IN_A_ROW {
                    return ControlFlow::Break(());
                }
                if let Some(line) = self.parse(bytes) {
                    old = if query.is_too_old(&line) { old + 1 } else { 0 };
                    if query.selects(&line) {
                        (part.start, wanted) = (at, wanted - 1);
                    }
                }
                ControlFlow::Continue(())
            });
            if flow.map_err(failed("read", &part.path))?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// One of the log's files, and the whole lines of it that are to be read.
struct Part {
    path: PathBuf,
    file: File,
    inode: u64,
    start: u64,
    end: u64,
}

impl Part {
    /// Newest first, so that a rotation meanwhile can repeat a file but not hide one.
    fn all(host: &Host) -> Result<Vec<Self>, Error> {
        let mut parts = Vec::new();
        for path in (0..=OLD_LOGS).map(|age| file_name(host, age)) {
            parts.extend(unless_absent(Self::open(path.clone())).map_err(failed("read", &path))?);
        }
        parts.dedup_by_key(|part| part.inode);
        Ok(parts)
    }

    fn open(path: PathBuf) -> io::Result<Self> {
        let file = File::open(&path)?;
        let found = file.metadata()?;
        Ok(Self {
            inode: found.ino(),
            start: 0,
            end: lines::whole_length(&file, found.len())?,
            path,
            file,
        })
    }

    fn reader(&self) -> io::Result<impl BufRead> {
        (&self.file).seek(SeekFrom::Start(self.start))?;
        let wanted = (&self.file).take(self.end - self.start);
        Ok(BufReader::with_capacity(lines::BLOCK_BYTES, wanted))
    }
}
