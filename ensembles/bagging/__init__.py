"""Deep trees and their ensembles: the CART grower, bootstrap samples and members."""
