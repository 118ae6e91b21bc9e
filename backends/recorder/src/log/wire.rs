//! Values as bytes. Numbers are LEB128, and a list or a string follows its length.

/// A value that a log can hold.
pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Reads a value off the front of `bytes`, unless they are damaged.
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *bytes.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(*bytes.split_off_first()? != 0)
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend(self.as_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let length = usize::try_from(u64::take(bytes)?).ok()?;
        Self::from_utf8(bytes.split_off(..length)?.to_vec()).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..u64::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

/// Declares structs, whose fields are stored in order, and enums, which begin with a tag.
macro_rules! stored {
    () => {};
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(bytes)?,)* })
            }
        }
        stored! { $($rest)* }
    };
    ($(#[$meta:meta])* enum $name:ident {
        $($(#[$doc:meta])* $tag:literal $variant:ident $({ $($field:ident: $type:ty),* })?,)*
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $type),* })?,)* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        out.push($tag);
                        $($($field.put(out);)*)?
                    })*
                }
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                match *bytes.split_off_first()? {
                    $($tag => Some(Self::$variant $({ $($field: Wire::take(bytes)?),* })?),)*
                    _ => None,
                }
            }
        }
        stored! { $($rest)* }
    };
}
pub(super) use stored;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_and_a_cut_one_does_not() {
        let value = vec![vec![0, 127, 128, 1 << 47, u64::MAX], vec![]];
        let mut bytes = Vec::new();
        value.put(&mut bytes);
        assert_eq!(Wire::take(&mut &bytes[..]), Some(value));
        for length in 0..bytes.len() {
            assert_eq!(Vec::<Vec<u64>>::take(&mut &bytes[..length]), None);
        }
    }
}
