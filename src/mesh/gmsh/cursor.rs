//! Reads the numbers of an MSH file, whether they are text or binary.

/// What is wrong with a file, and at which byte.
pub(super) struct Fault {
    pub at: usize,
    pub cause: String,
}

pub(super) type Parsed<T> = Result<T, Box<Fault>>;

pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Whether numbers are binary here. Even binary files have text in places.
    pub binary: bool,
    pub big_endian: bool,
    /// Whether the writer's `size_t` had four bytes, not eight.
    pub short_sizes: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, binary: false, big_endian: false, short_sizes: false }
    }

    #[cold]
    pub fn fault(&self, cause: impl Into<String>) -> Box<Fault> {
        Box::new(Fault { at: self.at, cause: cause.into() })
    }

    #[cold]
    fn cut_short(&self) -> Box<Fault> {
        let cause = "the file ends here: it was cut short, so save or copy it again".into();
        Box::new(Fault { at: self.bytes.len(), cause })
    }

    #[cold]
    fn expected(&self, what: &str) -> Box<Fault> {
        let rest = self.rest();
        match rest.iter().position(u8::is_ascii_whitespace) {
            None if rest.len() < 80 => self.cut_short(),
            end => {
                let found = rest[..end.unwrap_or(rest.len()).min(24)].escape_ascii();
                self.fault(format!("expected {what}, but found `{found}`"))
            }
        }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    #[inline]
    fn skip_space(&mut self) {
        while self.bytes.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
    }

    /// The rest of the line, trimmed. The cursor moves to the start of the next.
    pub fn line(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let length = memchr::memchr2(b'\n', b'\r', rest).map_or(rest.len(), |end| end + 1);
        self.at += length + usize::from(rest[length.saturating_sub(1)..].starts_with(b"\r\n"));
        rest[..length].trim_ascii()
    }

    /// The name of the next section. As in Gmsh, text between sections is ignored.
    pub fn next_section(&mut self) -> Option<&'a [u8]> {
        while !self.rest().is_empty() {
            if let Some(name) = self.line().strip_prefix(b"$") {
                return Some(name);
            }
        }
        None
    }

    /// Moves on to the mark that ends the section `name`.
    pub fn skip_section(&mut self, name: &[u8]) -> Parsed<()> {
        let found = memchr::memmem::find(self.rest(), &[b"$End", name].concat());
        self.at += found.ok_or_else(|| self.cut_short())?;
        Ok(())
    }

    pub fn end_section(&mut self, name: &[u8]) -> Parsed<()> {
        let mark = [b"$End", name].concat();
        match self.accept(&mark) {
            true => Ok(()),
            false => Err(self.expected(&mark.escape_ascii().to_string())),
        }
    }

    /// Moves past `word`, if it comes next.
    pub fn accept(&mut self, word: &[u8]) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(word);
        self.at += if found { word.len() } else { 0 };
        found
    }

    /// The next `N` bytes, least significant first.
    #[inline]
    pub fn take<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let mut bytes = *self.rest().first_chunk::<N>().ok_or_else(|| self.cut_short())?;
        self.at += N;
        if self.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    /// Moves past a value that was parsed, with its length, if its word ends there.
    #[inline]
    fn word<T>(&mut self, parsed: Option<(T, usize)>, what: &str) -> Parsed<T> {
        let ends = |length: usize| self.rest().get(length).is_some_and(u8::is_ascii_whitespace);
        match parsed {
            Some((value, length)) if ends(length) => {
                self.at += length;
                Ok(value)
            }
            _ => Err(self.expected(what)),
        }
    }

    /// A `size_t`.
    #[inline(always)]
    pub fn size(&mut self) -> Parsed<u64> {
        match (self.binary, self.short_sizes) {
            (true, false) => self.take().map(u64::from_le_bytes),
            (true, true) => self.take().map(|bytes| u32::from_le_bytes(bytes).into()),
            (false, _) => {
                self.skip_space();
                self.word(digits(self.rest()), "a count or tag")
            }
        }
    }

    /// An `int`.
    #[inline]
    pub fn int(&mut self) -> Parsed<i32> {
        if self.binary {
            return self.take().map(i32::from_le_bytes);
        }
        self.skip_space();
        let minus = usize::from(self.rest().first() == Some(&b'-'));
        let parsed = digits(&self.rest()[minus..]).and_then(|(value, length)| {
            let value = i32::try_from(value).ok()?;
            Some((if minus == 1 { -value } else { value }, minus + length))
        });
        self.word(parsed, "a whole number")
    }

    /// A `double`.
    #[inline]
    pub fn real(&mut self) -> Parsed<f64> {
        if self.binary {
            return self.take().map(f64::from_le_bytes);
        }
        self.skip_space();
        self.word(fast_float2::parse_partial(self.rest()).ok(), "a number")
    }

    /// The dimension of an entity.
    pub fn dimension(&mut self) -> Parsed<usize> {
        match self.int()? {
            dimension @ 0..=3 => Ok(dimension as usize),
            other => {
                Err(self.fault(format!("expected a dimension from 0 to 3, but found {other}")))
            }
        }
    }

    /// The number of items that follow, each of at least `numbers` numbers. It is safe to allocate
    /// that many, because the rest of the file can hold them.
    pub fn count(&mut self, numbers: usize) -> Parsed<usize> {
        let count = self.size()?;
        let room = self.rest().len() / (numbers * if self.binary { 4 } else { 2 });
        usize::try_from(count).ok().filter(|&count| count <= room).ok_or_else(|| {
            self.fault(format!(
                "{count} items are announced, but the rest of the file cannot hold them: it was \
                 cut short or damaged, so save or copy it again"
            ))
        })
    }

    /// A count, and then that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        (0..self.count(1)?).map(|_| item(self)).collect()
    }

    /// `N` doubles.
    #[inline]
    pub fn reals<const N: usize>(&mut self) -> Parsed<[f64; N]> {
        let mut values = [0.0; N];
        for value in &mut values {
            *value = self.real()?;
        }
        Ok(values)
    }

    pub fn skip_reals(&mut self, count: usize) -> Parsed<()> {
        (0..count).try_for_each(|_| self.real().map(drop))
    }
}

/// The value and length of the digits that `text` starts with.
#[inline]
fn digits(text: &[u8]) -> Option<(u64, usize)> {
    let (mut value, mut length) = (0u64, 0);
    while let Some(digit) = text.get(length).filter(|byte| byte.is_ascii_digit()) {
        value = value.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
        length += 1;
    }
    (length > 0).then_some((value, length))
}
