//! Enums whose variants have one spelling in case files, messages and JSON.

/// An enum that is written as a word.
pub trait Keyword: Copy + 'static {
    /// Every variant.
    const ALL: &'static [Self];

    /// The spelling of this variant.
    fn as_str(self) -> &'static str;

    /// The variant with this spelling.
    fn parse(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|variant| variant.as_str() == word)
    }
}

/// Declares an enum and implements [`Keyword`], `Display` and serde's traits for it.
#[doc(hidden)]
#[macro_export]
macro_rules! keywords {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)*
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        $vis enum $name {
            $(
                $(#[$variant_meta])*
                #[doc = concat!("\n\nWritten `", $word, "`.")]
                #[serde(rename = $word)]
                $variant,
            )*
        }

        impl $crate::Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant,)*];

            fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::Keyword::as_str(*self))
            }
        }
    };
}
