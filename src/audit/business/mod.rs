//! The business case: what a conversation costs today, what to change, and what that would save.

mod report;
mod summary;

pub use report::{Business, Saving, Savings, Summary};

use super::volume::Volume;
use crate::forecast::{Figures, Forecast, Forecaster};

impl Business {
    pub fn of(forecaster: &Forecaster, forecast: &Forecast, volume: Volume) -> Self {
        let unowned = forecaster.share_of(None).map(|own| own.bill_share);
        let mut business = Business {
            today: forecast.today,
            passing: forecaster.passing(),
            unowned_bill_share: unowned.filter(|share| *share > 0.0),
            changes: forecast.changes.clone(),
            savings: Savings::of(forecast),
            unpriced_models: forecaster.unpriced_models(),
            price_caveats: forecaster.price_caveats().to_vec(),
            monthly_conversations: None,
            summary: Summary::default(),
        };
        // No price helps where the tokens are unknown.
        if forecast.today.input_tokens.is_none() {
            business.unpriced_models.clear();
            business.price_caveats.clear();
        }
        business.set_volume(volume);
        business
    }

    /// Works out a month at `volume`, and writes the summary.
    pub fn set_volume(&mut self, volume: Volume) {
        self.monthly_conversations = volume.monthly();
        self.summary = summary::of(self, volume);
    }
}

impl Savings {
    fn of(forecast: &Forecast) -> Self {
        let Forecast {
            shift,
            after,
            range,
            ..
        } = forecast;
        // The low end of a range stops at zero, so the high end gives the error.
        let error =
            |figure: fn(&Figures) -> Option<f64>| Some(figure(&range.high)? - figure(after)?);
        let saving = |shift: Option<f64>, error| {
            shift.map(|shift| Saving {
                likely: -shift,
                error,
            })
        };
        // Where no call was recorded, a saving of none only means that none could be seen.
        if forecast.today.model_calls.is_none() && shift.model_calls == 0.0 {
            return Savings::default();
        }
        Savings {
            dollars: saving(shift.dollars, error(|own| own.dollars)),
            bill_share: saving(shift.bill_share, range.bill_share_error),
            seconds: saving(shift.seconds, error(|own| own.seconds)),
            model_calls: saving(Some(shift.model_calls), error(|own| own.model_calls)),
        }
    }
}
