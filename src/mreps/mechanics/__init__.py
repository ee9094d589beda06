"""An elastic body that organs' boundaries and images pull from one day to another (Pizer et al., 5.2)."""
